from calibration.models.cycle import Candidate, Cycle, Rescoring
from calibration.models.labelling import Annotator, Label, Queue, QueueItem, Stratum

__all__ = ["Annotator", "Candidate", "Cycle", "Label", "Queue", "QueueItem", "Rescoring", "Stratum"]
