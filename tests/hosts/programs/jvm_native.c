// The native methods of JvmHost.java.
#include <jni.h>

#include "tests/support/programs/gpu.h"

static word *counter;

JNIEXPORT jobject JNICALL Java_JvmHost_start(JNIEnv *java, jclass host)
{
    (void)host;
    gpu_start();
    counter = gpu_managed(sizeof *counter);
    return (*java)->NewDirectByteBuffer(java, (void *)counter, sizeof *counter);
}

JNIEXPORT void JNICALL Java_JvmHost_launch(JNIEnv *java, jclass host)
{
    (void)java, (void)host;
    gpu_add(NULL, counter, SLOW_US);
    gpu_missing_sync();
}
