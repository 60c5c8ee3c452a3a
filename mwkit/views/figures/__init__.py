"""The matplotlib plots. Importing a module of this package loads matplotlib."""
