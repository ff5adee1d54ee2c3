"""What any command needs of its process: the terminal, other processes and memory."""
