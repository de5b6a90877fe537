// Makes the script for a seed. About half of the scripts are free of races, and half have no kernels.
#pragma once

#include "script.h"

void script_generate(struct script *script, unsigned long seed);
