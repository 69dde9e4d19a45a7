"""One file for each kind of controller. The catalog lists them in `KINDS`."""
