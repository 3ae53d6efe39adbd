"""The comparison protocol, significance tests, the study kit, and a sentiment model as a judge."""
