"""What every problem form shares: the driver, options, certificates, reports and input checks."""
