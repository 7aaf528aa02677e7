"""The benchmark of learners: accuracy and OOD detection over noise settings and seeds."""
