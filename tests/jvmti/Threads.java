import java.util.concurrent.locks.LockSupport;

/** Goes with `threads.c`. The locks are strings, so that the agent can name them. */
public class Threads {
    static final String OUTER = "outer", INNER = "inner", WATCHED = "watched";
    static volatile boolean isDone, hasContended, hasEntered;
    static volatile long count;

    static native void show(Thread thread);

    static native void showUsage(Object lock);

    static native void showStacks(Thread thread);

    static native int suspend(Thread thread);

    static native int resume(Thread thread);

    static native int stop(Thread thread, Throwable exception);

    static native int interrupt(Thread thread);

    static native void watch(Object lock);

    interface Task {
        void run() throws Exception;
    }

    /** Starts a thread, and returns once it has this state. */
    static Thread start(String name, Thread.State state, Task task) throws Exception {
        Thread thread = new Thread(name) {
            @Override
            public void run() {
                try {
                    task.run();
                } catch (Exception failure) {
                    System.out.println(name + " has caught " + failure.getClass());
                }
            }
        };
        thread.start();
        while (thread.getState() != state) Thread.sleep(1);
        Thread.sleep(20);
        return thread;
    }

    static void waitWithinLock() throws Exception {
        synchronized (OUTER) {
            synchronized (OUTER) {
                waitOnInner();
            }
        }
    }

    static void waitOnInner() throws Exception {
        synchronized (INNER) {
            INNER.wait();
        }
    }

    static void enterOuter() {
        synchronized (OUTER) {
            hasEntered = true;
        }
    }

    static void spinWithinOwnLock() {
        synchronized (new String("own")) {
            while (!hasEntered) count++;
        }
    }

    public static void main(String[] arguments) throws Exception {
        show(new Thread("new"));
        Thread waiter = start("waiter", Thread.State.WAITING, Threads::waitWithinLock);
        Thread first = start("first", Thread.State.BLOCKED, Threads::enterOuter);
        show(waiter);
        show(first);
        showUsage(OUTER);
        showUsage(INNER);
        showStacks(waiter);

        // A suspended thread neither takes the lock nor keeps the next one from it.
        System.out.println(suspend(first) + " " + suspend(first) + " " + resume(waiter));
        Thread second = start("second", Thread.State.BLOCKED, () -> {
            synchronized (OUTER) {
                count = hasEntered ? 2 : 1;
            }
        });
        interrupt(waiter);
        second.join();
        waiter.join();
        System.out.println("the second has entered as number " + count);
        resume(first);
        first.join();
        show(waiter);
        System.out.println(hasEntered + " " + suspend(waiter));

        Thread parked = start("parked", Thread.State.TIMED_WAITING, () -> {
            LockSupport.parkNanos(Long.MAX_VALUE);
            isDone = true;
        });
        suspend(parked);
        show(parked);
        LockSupport.unpark(parked);
        Thread.sleep(50);
        System.out.println("has gone on: " + isDone + " " + resume(parked));
        parked.join();

        Thread spinner = start("spinner", Thread.State.RUNNABLE, () -> {
            while (true) count++;
        });
        for (int round = 0; round < 50; round++) {
            suspend(spinner);
            long before = count;
            if (round % 10 == 0) System.gc();
            Thread.sleep(1);
            if (count != before) System.out.println("a suspended thread has run");
            resume(spinner);
            while (count == before) Thread.yield();
        }
        stop(spinner, new IllegalStateException());
        spinner.join();

        // The compilers would elide this lock, since its object does not escape.
        for (int i = 0; i < 30_000; i++) spinWithinOwnLock();
        Thread.sleep(100);
        hasEntered = false;
        long before = count;
        Thread holder = start("holder", Thread.State.RUNNABLE, Threads::spinWithinOwnLock);
        while (count == before) Thread.yield();
        show(holder);
        hasEntered = true;
        holder.join();

        watch(WATCHED);
        Thread contender;
        synchronized (WATCHED) {
            WATCHED.wait(5);
            contender = start("contender", Thread.State.BLOCKED, () -> {
                synchronized (WATCHED) {
                    System.out.println("inside");
                }
            });
            while (!hasContended) Thread.sleep(1);
        }
        contender.join();
    }
}
