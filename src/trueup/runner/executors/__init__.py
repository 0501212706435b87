"""Where cases run: in this process's workers, in a process for each device, or on a cluster."""
