"""What the emitters must know of a kernel: which values and branches vary, and how."""
