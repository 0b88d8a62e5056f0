"""The kinds of model behind one interface; the model file, reasons, SQL and drift."""
