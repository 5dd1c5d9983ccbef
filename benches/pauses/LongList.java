/** Keeps a given number of megabytes alive in one linked list, which it uses as a queue. Marking it cannot be shared. */
public class LongList {
  static final int BYTES_PER_NODE = 32;
  static final int TURNS = 4;

  static final class Node {
    final long key, value;
    Node next;

    Node(long key, long value) {
      this.key = key;
      this.value = value;
    }
  }

  static volatile Object response;

  public static void main(String[] args) {
    long length = (Long.parseLong(args[0]) << 20) / BYTES_PER_NODE, checksum = 0;
    Node head = new Node(0, 0), tail = head;
    for (long key = 1; key < (1 + TURNS) * length; key++) {
      tail = tail.next = new Node(key, checksum);
      response = new long[14];
      if (key < length) continue;
      checksum = checksum * 31 + head.key + head.value;
      head = head.next;
    }
    System.out.println(checksum);
  }
}
