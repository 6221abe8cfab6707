"""Reading the cluster, applying git to it, enforcing quotas, and the mirror of it all."""
