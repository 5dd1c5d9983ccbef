import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;

/** Deadlocks two threads, has itself sent SIGQUIT, and ends when its standard input does. */
public class Deadlock {
    static final CountDownLatch BOTH_HOLD = new CountDownLatch(2);
    static final ReentrantLock LOCK = new ReentrantLock();

    static void meet() {
        BOTH_HOLD.countDown();
        while (BOTH_HOLD.getCount() > 0) Thread.yield();
    }

    public static void main(String[] arguments) throws Exception {
        Thread parked = new Thread("parked") {
            @Override
            public void run() {
                synchronized (Deadlock.class) {
                    meet();
                    LOCK.lock();
                }
            }
        };
        Thread blocked = new Thread("blocked") {
            @Override
            public void run() {
                LOCK.lock();
                meet();
                synchronized (Deadlock.class) {
                    LOCK.unlock();
                }
            }
        };
        parked.start();
        blocked.start();
        while (parked.getState() != Thread.State.WAITING || blocked.getState() != Thread.State.BLOCKED) Thread.yield();
        new ProcessBuilder("sh", "-c", "kill -QUIT " + ProcessHandle.current().pid()).start().waitFor();
        System.in.read();
        System.exit(0);
    }
}
