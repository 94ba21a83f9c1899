"""What runtimes and recipes share. An episode is one call of either, as the kit's seams saw it."""
