"""A profile-guided optimizer for C and C++."""
