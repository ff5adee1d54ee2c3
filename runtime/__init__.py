"""What any command needs of its process: the terminal, other processes, memory and chat endpoints."""
