import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.net.URL;
import java.net.URLClassLoader;

/** Goes with `heap.c`. */
public class Heap {
    interface Limits {
        int LEAST = 1, MOST = 2;
    }

    static class Node implements Limits {
        static int made = 7;
        static Object shared;
        int number = 5;
        Object next;
    }

    static class Leaf extends Node {
        Object data;
    }

    static Object kept;

    static native void tag(Object object, long tag);

    static native long tagOf(Object object);

    static native Object withTag(long tag);

    static native void follow();

    static native void iterate(Class<?> type);

    static native long freedSum();

    static native void sample(int interval);

    static native int conclude();

    static <T> T tagged(T object, long tag) {
        tag(object, tag);
        return object;
    }

    static Node build() {
        Node root = tagged(new Node(), 1);
        Leaf leaf = tagged(new Leaf(), 2);
        root.next = leaf;
        leaf.next = leaf;
        leaf.data = tagged(new Object[] {null, tagged(new int[] {3, 4}, 4), tagged(new String("text"), 5)}, 3);
        Node.shared = leaf;
        tag(Node.class, 10);
        tag(Leaf.class, 11);
        return root;
    }

    /** Only a static field of one of its classes holds the tagged object. */
    static ClassLoader newPlugin() throws Exception {
        URL folder = Heap.class.getProtectionDomain().getCodeSource().getLocation();
        ClassLoader loader = new URLClassLoader(new URL[] {folder}, null);
        var field = loader.loadClass("Heap$Node").getDeclaredField("shared");
        field.setAccessible(true);
        field.set(null, tagged(new int[] {6}, 6));
        return loader;
    }

    static void allocate() {
        kept = new byte[1008];
    }

    public static void main(String[] arguments) throws Exception {
        Node root = build();
        kept = newPlugin();
        System.gc();
        System.out.println(tagOf(root) + " " + tagOf(new Object()) + " " + (withTag(2) == root.next));
        follow();
        iterate(Node.class);
        System.out.println(tagOf(root));
        Reference.reachabilityFence(root);

        for (int i = 1; i <= 10_000; i++) tag(new Object(), 1000 + i);
        System.gc();
        while (freedSum() != 10_000 * 1000 + 10_000 * 10_001 / 2) Thread.sleep(1);

        sample(64 << 10);
        for (int i = 0; i < 128_000; i++) allocate();
        for (int i = 0; i < 50_000; i++) kept = Array.newInstance(Node.class, 1);
        int samples = conclude();
        System.out.println("about 2000 samples: " + (samples > 1500 && samples < 2500));
        try {
            kept = new long[1 << 28];
        } catch (OutOfMemoryError error) {
            System.out.println(error.getMessage());
        }
    }
}
