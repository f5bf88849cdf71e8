"""The tasks in which a transmitter is designed from one channel estimate: precoding and link."""
