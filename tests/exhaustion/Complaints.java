/** Gives the VM things to say for itself: that a handler has failed, and then that the heap is full. */
public class Complaints {
    public static void main(String[] arguments) throws InterruptedException {
        Thread thread = new Thread(() -> {
            throw new IllegalStateException();
        });
        thread.setUncaughtExceptionHandler((failed, exception) -> {
            throw new IllegalArgumentException();
        });
        thread.start();
        thread.join();
        System.out.println(new long[1 << 28].length);
    }
}
