"""Reading tables, and turning them into a study's rows."""
