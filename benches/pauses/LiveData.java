/**
 * Keeps a given number of megabytes alive in small linked objects while it serves requests. Each request makes
 * short-lived garbage, and some replace or change what is kept. The work is in proportion to the size.
 */
public class LiveData {
  static final int BYTES_PER_ACCOUNT = 320;
  static final int REQUESTS_PER_ACCOUNT = 20;

  record Entry(long amount, Entry previous) {}

  static final class Account {
    final byte[] details = new byte[128];
    Entry history;

    Account(long seed) {
      for (int i = 0; i < 6; i++) history = new Entry(seed + i, history);
    }
  }

  static volatile Object response;

  public static void main(String[] args) {
    Account[] accounts = new Account[(int) ((Long.parseLong(args[0]) << 20) / BYTES_PER_ACCOUNT)];
    for (int i = 0; i < accounts.length; i++) accounts[i] = new Account(i);
    long random = 1, checksum = 0;
    for (long request = 0; request < (long) accounts.length * REQUESTS_PER_ACCOUNT; request++) {
      response = new long[30];
      if (request % 8 != 0) continue;
      random = random * 6364136223846793005L + 1442695040888963407L;
      int index = (int) ((random >>> 33) % accounts.length);
      Entry latest = accounts[index].history;
      checksum = checksum * 31 + latest.amount();
      if (request % 16 == 0) {
        accounts[index] = new Account(checksum);
      } else {
        accounts[index].history = new Entry(checksum, latest.previous());
      }
    }
    System.out.println(checksum);
  }
}
