"""The three budgets of time for the default learner. Each only scales the usual one."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Effort:
    """Multiples of the usual sizes, which matter only past a thousand rows.

    learning_rows: of the rows on which L-BFGS learns the kernel.
    batch_steps: of Adam's steps, by which the kernel learns from all rows.
    solved_rows: of the rows in an exact fit and in a local expert, and of the landmarks.
    embedding_steps: of the steps in which an embedding is trained.

    The others are counts.

    embedding_folds: the most folds without which a pair of embeddings is trained.
    local_machines: the most pairwise machines that a classifier fits in every local expert.
    """

    learning_rows: float = 1.0
    batch_steps: float = 1.0
    solved_rows: float = 1.0
    embedding_steps: float = 1.0
    embedding_folds: int = 1
    local_machines: int = 2


EFFORTS = {
    "fast": Effort(
        learning_rows=0.4, batch_steps=0.2, solved_rows=0.3, embedding_steps=0.25, local_machines=0
    ),
    "default": Effort(),
    "best": Effort(
        learning_rows=2.0, batch_steps=3.0, solved_rows=1.4, embedding_steps=2.0, embedding_folds=5
    ),
}
