"""`rensei daemon`: hosts an org's sessions on any machine. It dials out, and opens no port."""
