"""Files as people save them: tables, topologies and history, in and out."""
