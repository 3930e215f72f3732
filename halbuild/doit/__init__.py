"""doit, through its public interface: as the command's scheduler, and in a user's `dodo.py`."""
