"""The Folkmoot services, and the command line that starts them."""
