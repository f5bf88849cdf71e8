"""Many jobs from one command. A launcher's processes only supervise, and import no torch: workers compute."""
