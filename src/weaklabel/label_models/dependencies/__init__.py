"""Which sources depend on each other, beyond what the class explains."""

from weaklabel.label_models.dependencies.graph import Structure, find_structure, learn_dependencies, structure_of
from weaklabel.label_models.dependencies.moments import busiest_sources

__all__ = ["Structure", "busiest_sources", "find_structure", "learn_dependencies", "structure_of"]
