"""What passes between the layers: stored facts going in, reports and news coming out."""
