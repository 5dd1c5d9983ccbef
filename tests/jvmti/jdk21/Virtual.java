import java.util.concurrent.locks.LockSupport;

/** Goes with `virtual.c`. */
public class Virtual {
    static volatile boolean mayGoOn, hasGoneOn, isOver;
    static volatile long count, otherCount;

    static native void show(Thread thread);

    static native int suspend(Thread thread);

    static native int resume(Thread thread);

    static native int suspendAll(Thread except);

    static native int resumeAll();

    static native int starts();

    static native int ends();

    static void park() {
        while (!mayGoOn) LockSupport.park();
        hasGoneOn = true;
    }

    static void spin() {
        while (!isOver) if (++count % 1000 == 0) Thread.yield();
    }

    static void spinToo() {
        while (!isOver) if (++otherCount % 1000 == 0) Thread.yield();
    }

    public static void main(String[] arguments) throws Exception {
        Thread parked = Thread.ofVirtual().name("parked").unstarted(Virtual::park);
        show(parked);
        parked.start();
        while (parked.getState() != Thread.State.WAITING) Thread.sleep(1);
        Thread.sleep(20);
        show(parked);
        // A full collection freezes it.
        System.gc();
        System.out.println(suspend(parked) + " " + suspend(parked));
        show(parked);
        mayGoOn = true;
        LockSupport.unpark(parked);
        Thread.sleep(50);
        System.out.println("has gone on: " + hasGoneOn + " " + resume(parked));
        parked.join();
        show(parked);

        Thread spinner = Thread.startVirtualThread(Virtual::spin), exempt = Thread.startVirtualThread(Virtual::spinToo);
        for (int round = 0; round < 20; round++) {
            int error = round % 2 == 0 ? suspend(spinner) : suspendAll(exempt);
            long before = count, otherBefore = otherCount;
            while (otherCount == otherBefore) Thread.sleep(1);
            if (error != 0 || count != before) System.out.println("a suspended thread has run: " + error);
            resumeAll();
            while (count == before) Thread.sleep(1);
        }
        isOver = true;
        while (ends() < 3) Thread.sleep(1);
        System.out.println(starts() + " " + ends());
    }
}
