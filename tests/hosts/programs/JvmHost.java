import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Guards a managed buffer in a JVM, which uses SIGSEGV for null checks and stack overflow. Takes the JNI library. */
public final class JvmHost {
    private static native ByteBuffer start();

    private static native void launch();

    private static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }

    private static int faultOnPurpose() {
        int caught = 0;
        for (int i = 0; i < 100_000; i++) {
            int[] array = i % 25_000 == 24_999 ? null : new int[1];
            try {
                caught += array[0];
            } catch (NullPointerException e) {
                caught++;
            }
        }
        try {
            recurse(0);
        } catch (StackOverflowError e) {
            caught++;
        }
        System.gc();
        return caught;
    }

    public static void main(String[] arguments) throws InterruptedException {
        System.load(arguments[0]);
        ByteBuffer buffer = start().order(ByteOrder.nativeOrder());
        buffer.putInt(0, 0);
        for (int round = 0; round < 2; round++) {
            launch();
            Thread reader = new Thread(() -> System.out.println("counter " + buffer.getInt(0)));
            reader.start();
            reader.join();
            System.out.println("caught " + faultOnPurpose());
        }
    }
}
