mod cases;
mod chance;
mod simulated;
