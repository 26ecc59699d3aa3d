"""The built-in detectors, one file each. A file is named after the method that it registers."""
