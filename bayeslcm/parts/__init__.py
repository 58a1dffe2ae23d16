"""The parts of a model (classes, responses and dependence), and how they combine."""
