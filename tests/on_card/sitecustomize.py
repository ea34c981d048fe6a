"""With this folder and `tests` on PYTHONPATH, every Python process has the simulated card from its start."""

from simulated_card import SimulatedCard

# It is never left, and so must never be freed.
CARD = SimulatedCard().__enter__()
