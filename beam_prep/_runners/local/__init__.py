"""The local engine: Beam's FnApiRunner in a child process."""
