/** Hot enough for every tier, with a call to inline and a loop to enter while it runs. */
public class Main {
    static int mix(int hash, int value) {
        return value % 3 == 0 ? hash * 31 + value : hash ^ value;
    }

    public static void main(String[] args) {
        int hash = 0;
        for (int i = 0; i < 300_000; i++) {
            hash = mix(hash, i);
        }
        System.err.println(hash);
    }
}
