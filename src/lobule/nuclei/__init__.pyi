from .features import FEATURES as FEATURES
from .features import MEASURES as MEASURES
from .features import measure_each as measure_each
from .features import summarise as summarise
from .finding import Nuclei as Nuclei
from .finding import find_nuclei as find_nuclei
from .measuring import measure_nuclei as measure_nuclei
from .records import Measurement as Measurement
