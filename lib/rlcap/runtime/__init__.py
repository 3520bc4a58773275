"""Where and how tensors are computed: the device, the processes and the precision."""
