"""The report's sections. Each module has ``section(run)``, and most have ``answers(run)``."""
