"""A frozen backbone's features, computed once for each picture and shared by every run."""
