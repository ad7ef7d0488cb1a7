"""A delivered model on new rows: predictions, reasons and export."""
