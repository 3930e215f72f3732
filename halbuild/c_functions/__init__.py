"""A module's functions as C: one generated plan for each, over a small driver interface.

The plan lists and checks a call's steps. A driver for the CPU, Vulkan or CUDA then runs them. The
drivers are headers, so a program needs the headers and libraries of only the devices that it uses.
"""
