"""Methods that change the flow decoder's weights."""
