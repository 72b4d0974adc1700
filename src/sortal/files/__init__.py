"""Users' files and folders → the items that estimators take."""
