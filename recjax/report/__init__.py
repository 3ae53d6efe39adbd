"""What people look at: the report, the sheets of a study, their templates, tables and plots."""
