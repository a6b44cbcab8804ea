"""Reading the objects and events that an explanation rests on."""
