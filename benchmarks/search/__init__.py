"""Default studies on many tasks, each judged on rows that it never had."""
