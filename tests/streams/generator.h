// Makes the script for a seed. A third of the scripts are free of races, and a half have no kernels.
#pragma once

#include "script.h"

void script_generate(struct script *script, unsigned long seed);
