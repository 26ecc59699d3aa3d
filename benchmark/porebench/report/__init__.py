"""Tables, plots and the HTML page, made from stored runs."""
