from .catalogue import catalogue as catalogue
from .comparison import Comparison as Comparison
from .comparison import compare as compare
from .scaffold import new_plugin as new_plugin
