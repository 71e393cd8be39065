"""Images of the data: the preview sheet and the HTML report."""
