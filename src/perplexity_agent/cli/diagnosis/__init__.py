"""What `doctor` looks at: this machine (`checkup`) and, on request, the API itself (`probes`)."""
