"""Many fits: simulation, calibration, planning and prior sensitivity."""
