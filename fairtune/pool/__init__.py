"""The storage, and the workers that take jobs from it."""
